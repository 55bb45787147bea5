//! Takes work off the stack, which on a GPU is as slow as global memory.

pub mod arrays;
pub mod by_address;
pub mod copies;
mod fusion;
pub mod in_place;
mod indices;
