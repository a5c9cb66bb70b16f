"""`--login`: the user's own signed-in client, on the host, under that client's sandbox."""
