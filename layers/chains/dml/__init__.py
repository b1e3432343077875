"""DML-GEVD's weight and objective."""
