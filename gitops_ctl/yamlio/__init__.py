"""Reading and writing YAML as kubectl does, with positions for errors."""
