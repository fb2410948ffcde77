"""The shortest tour or path through cities."""
