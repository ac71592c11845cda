"""What a paper on a symptom network reports beside its edges."""
