"""Faster versions of functions that plain torch defines elsewhere."""
