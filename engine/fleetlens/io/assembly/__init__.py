"""From labelled series to hosts and metrics on one grid."""
