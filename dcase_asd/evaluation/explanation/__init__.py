"""Why a clip got its score, as a picture."""
