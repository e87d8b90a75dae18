"""Parts that several networks share. A model itself is one file in `models`."""
