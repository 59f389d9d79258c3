"""Loss terms. Each is a mean over the batch, in float32."""
