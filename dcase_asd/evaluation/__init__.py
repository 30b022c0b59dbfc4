"""From labelled scores to a leaderboard, and its written forms."""
