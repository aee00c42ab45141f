"""What every other folder speaks in: the Env and Policy protocols, batches, noise and options."""
