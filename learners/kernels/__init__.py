"""Optional fast paths, each tested against its definition. No algorithm is defined here."""
