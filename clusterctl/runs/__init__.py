"""Plans, and the gate, journal and fan-out that every plan goes through."""
