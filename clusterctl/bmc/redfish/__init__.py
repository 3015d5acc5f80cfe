"""Redfish, laid out as its specification is."""
