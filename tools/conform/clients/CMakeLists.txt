# The checks of clients.
