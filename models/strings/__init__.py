"""String, Fisher and automaton kernels, of Saunders, Shawe-Taylor and Vinokourov (NIPS 2002)."""
