"""Several learners and seeds on one budget, and what can be concluded from them."""
