"""The ``paper`` profile: the features and network of Azim, Singh and Middleton (CLPsych 2022)."""
