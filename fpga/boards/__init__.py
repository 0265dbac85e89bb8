"""One file for each board. Its name is the one that `neurotile build --board` takes."""
