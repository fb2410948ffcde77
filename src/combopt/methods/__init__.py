"""The search methods, one to a module, with the operators that they share."""
