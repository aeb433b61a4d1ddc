"""Notice that a query has changed its meaning (Syed, Slivkins and Mishra 2009). The clock is always passed in."""
