"""Arguments and display. The command NAME is a function `NAME_command`, in the module that main.py names."""
