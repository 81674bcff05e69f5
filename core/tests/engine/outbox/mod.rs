mod deliveries;
pub mod device;
mod reconnect;
mod storage;
mod timing;
