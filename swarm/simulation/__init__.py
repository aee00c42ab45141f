"""A task as bodies and rules, and the Env that runs it."""
