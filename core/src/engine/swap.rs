//! A value that is read on every call and replaced now and then.

#[cfg(not(target_arch = "wasm32"))]
pub(super) use arc_swap::ArcSwap as Swap;

#[cfg(target_arch = "wasm32")]
pub(super) use self::one_thread::Swap;

/// With one thread a lock costs nothing, and is less to download.
#[cfg(target_arch = "wasm32")]
mod one_thread {
    use std::sync::{Arc, Mutex, PoisonError};

    pub(in crate::engine) struct Swap<T>(Mutex<Arc<T>>);

    impl<T> Swap<T> {
        pub(in crate::engine) fn from_pointee(value: T) -> Self {
            Self(Mutex::new(Arc::new(value)))
        }

        pub(in crate::engine) fn load(&self) -> Arc<T> {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
        }

        pub(in crate::engine) fn store(&self, value: Arc<T>) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = value;
        }
    }
}
