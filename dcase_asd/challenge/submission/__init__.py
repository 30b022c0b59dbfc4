"""The archive that a team sends in: writing it, and checking anyone's."""
