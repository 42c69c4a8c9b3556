//! Background threads with a result that the UI can poll.

pub mod diagnosis;
pub mod fetch;
pub mod polling;
mod replay;

use std::thread::JoinHandle;

use hookboard::base::location;

/// A task on a background thread. Dropping the job detaches the thread and discards its result.
pub struct BackgroundJob<T>(Option<JoinHandle<T>>);

impl<T: Send + 'static> BackgroundJob<T> {
    pub fn idle() -> Self {
        Self(None)
    }

    pub fn spawn(task: impl FnOnce() -> T + Send + 'static) -> Self {
        // The demo and the tests replace the home directory of the UI's thread.
        let home_directory = location::get_home_directory();
        Self(Some(std::thread::spawn(move || {
            if let Some(directory) = home_directory {
                location::set_thread_home_directory(&directory);
            }
            task()
        })))
    }

    /// Returns true from the start of the job until its result is taken.
    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Takes the result if the thread has finished, without blocking.
    pub fn try_join(&mut self) -> Option<T> {
        self.0.take_if(|thread| thread.is_finished())?.join().ok()
    }

    pub fn join(&mut self) -> Option<T> {
        self.0.take()?.join().ok()
    }
}
