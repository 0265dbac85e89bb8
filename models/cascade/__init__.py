"""The Cascade SVM of Graf, Cosatto, Bottou, Durdanovic and Vapnik (NIPS 2004)."""
