"""The ops that `tf.gradients` leaves in a graph, as when a model explains its scores."""
