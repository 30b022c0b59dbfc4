"""The one loop that trains networks, and running a trained one."""
