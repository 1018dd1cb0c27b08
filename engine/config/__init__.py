"""What a campaign file says, loaded and checked. Nothing changes it afterwards."""
