pub mod check;
pub mod init;
pub mod operate;
mod remote;
pub mod serve;
