"""`doctor` and `explain`: what is wrong with a host, and the cause behind a log."""
