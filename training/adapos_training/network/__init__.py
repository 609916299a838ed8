"""The AdaPos network, from raw links to a calibrated fix. All of it goes into the exported graph."""
