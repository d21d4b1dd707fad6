//! The installer never deletes a file that it did not install.
