"""Getting a published file onto this machine, and remembering that it was checked."""
