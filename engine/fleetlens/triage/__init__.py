"""From a set of odd hosts to what they share."""
