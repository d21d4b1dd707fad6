//! A token goes only where it is safe, and ends with the admin that issued it.
