"""From a table and options to rows, terms and rules."""
