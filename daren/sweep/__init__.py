"""Many runs from one file, and the tables that sum them up."""
