"""The models: the embedder, the entailment model, the second opinion and the finder of names."""
