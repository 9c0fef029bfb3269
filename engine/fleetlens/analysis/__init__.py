"""What the page, the commands and a notebook all call: group a scope, review a host, recall a case."""
