"""What kernels are written with: compilation, spans, vectors, memory and threads."""
