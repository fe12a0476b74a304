"""From python-can's back ends to a wire that a paced loop can use."""
