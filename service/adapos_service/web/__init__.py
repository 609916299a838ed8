"""HTTP: who may ask, how bodies become work, and what each route answers."""
