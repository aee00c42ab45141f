"""Playing policies in an Env: whole episodes, and the steps that learners collect."""
