"""What jobs should request, by what they have used."""
