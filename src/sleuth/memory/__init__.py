"""What Sleuth remembers, written once against `Stores`. All of it is synchronous."""
