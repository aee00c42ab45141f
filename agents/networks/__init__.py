"""The networks of policies and critics, and the options that shape them."""
