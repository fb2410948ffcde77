"""Model formulas in R's notation. They are parsed and interpreted here, never run as code."""
