"""From statements to a validated joint distribution."""
