"""The class of an outline, whole or partly hidden."""
