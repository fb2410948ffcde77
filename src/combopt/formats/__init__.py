"""Reading users' data: files, frames and arrays."""
