"""What a classifier is, and where one comes from: the catalogue, a model hub, or a module of your own."""
