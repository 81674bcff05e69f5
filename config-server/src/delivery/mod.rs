//! Carries the newest revision to where the fleet reads it: `--export`, then `--on-publish`, until both succeed.
//!
//! Nothing is remembered across a restart. The server simply delivers again, which also mends an emptied host.

pub mod export;
#[cfg(unix)]
mod group;
mod hook;
mod take_over;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use self::export::Export;
use crate::api::{Changed, DeliveryStatus};
use crate::clock;
use crate::publisher::Publisher;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How often the export is checked for having been deleted or replaced.
const RECHECK: Duration = Duration::from_secs(2);
const HOOK_TIMEOUT: Duration = Duration::from_secs(60);
/// The same once a newer revision is waiting, which may be a brake.
const OUTDATED_HOOK_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the answer to a change waits to say whether it was delivered.
const ANSWER_PATIENCE: Duration = Duration::from_secs(4);

pub struct Delivery {
    publisher: Arc<Publisher>,
    export: Option<Arc<Export>>,
    hook: Option<String>,
    progress: watch::Sender<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    delivered: Option<u64>,
    /// The revision of the last try that ended.
    tried: Option<u64>,
    error: Option<String>,
    behind_since: Option<Instant>,
    failures: u64,
}

impl Delivery {
    /// `None` if there is nowhere to deliver to.
    pub fn start(publisher: Arc<Publisher>, export: Option<Export>, hook: Option<String>) -> Option<Self> {
        // Before any client is served. The first delivery tries again, and reports a failure.
        export.iter().for_each(|export| drop(export.take_over(&publisher)));
        (export.is_some() || hook.is_some()).then(|| Self {
            publisher,
            export: export.map(Arc::new),
            hook,
            progress: Default::default(),
        })
    }

    pub fn status(&self) -> DeliveryStatus {
        let progress = self.progress.borrow();
        DeliveryStatus {
            revision: progress.delivered,
            up_to_date: progress.delivered == self.publisher.revision() && progress.behind_since.is_none(),
            behind_ms: progress.behind_since.map_or(0, |since| clock::millis(since.elapsed())),
            error: progress.error.clone(),
        }
    }

    pub fn failures(&self) -> u64 {
        self.progress.borrow().failures
    }

    /// Waits a little for the first try at this change, and adds how it went.
    pub async fn report_on<T>(&self, change: &mut Changed<T>) {
        let mut progress = self.progress.subscribe();
        let _ =
            timeout(ANSWER_PATIENCE, progress.wait_for(|progress| progress.tried >= change.revision)).await;
        let progress = progress.borrow();
        change.delivered = Some(progress.delivered >= change.revision);
        if let Some(revision) = change.revision.filter(|_| change.delivered == Some(false)) {
            change.warnings.push(format!(
                "the fleet has not got revision {revision} yet: {}. The server keeps trying; see `teto-config status`",
                progress.error.as_deref().unwrap_or("it is still being delivered")
            ));
        }
    }

    /// Never returns.
    pub async fn run(&self) {
        let (mut news, mut pause) = (self.publisher.news.subscribe(), FIRST_PAUSE);
        loop {
            news.mark_unchanged();
            let succeeded = match self.publisher.revision() {
                Some(revision) => self.try_once(revision, news.clone()).await,
                None => true,
            };
            tokio::select! {
                _ = news.changed() => pause = FIRST_PAUSE,
                () = sleep(pause), if !succeeded => pause = (pause * 2).min(LONGEST_PAUSE),
                () = self.export_disturbed(), if succeeded => pause = FIRST_PAUSE,
            }
        }
    }

    async fn try_once(&self, revision: u64, news: watch::Receiver<()>) -> bool {
        self.progress.send_modify(|progress| _ = progress.behind_since.get_or_insert_with(Instant::now));
        let done = async {
            self.write().await?;
            self.run_hook(revision, news).await
        };
        let error = done.await.err().map(|error| format!("{error:#}"));
        match &error {
            None => tracing::info!(revision, "delivered revision {revision}"),
            Some(error) => {
                tracing::error!(revision, error, "cannot deliver revision {revision}; trying again")
            }
        }
        let succeeded = error.is_none();
        self.progress.send_modify(|progress| {
            (progress.tried, progress.error) = (Some(revision), error);
            match succeeded {
                true => (progress.delivered, progress.behind_since) = (Some(revision), None),
                false => progress.failures += 1,
            }
        });
        succeeded
    }

    async fn write(&self) -> Result<()> {
        let Some(export) = &self.export else { return Ok(()) };
        self.on_disk(export, Export::write).await?
    }

    async fn export_disturbed(&self) {
        let Some(export) = &self.export else { return std::future::pending().await };
        loop {
            sleep(RECHECK).await;
            if let Ok(false) = self.on_disk(export, Export::is_current).await {
                return;
            }
        }
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        export: &Arc<Export>,
        work: fn(&Export, &Publisher) -> T,
    ) -> Result<T> {
        let (export, publisher) = (export.clone(), self.publisher.clone());
        tokio::task::spawn_blocking(move || work(&export, &publisher))
            .await
            .context("the export was cut short")
    }

    /// One runs at a time, so uploads land in order.
    async fn run_hook(&self, revision: u64, mut news: watch::Receiver<()>) -> Result<()> {
        let Some(command) = &self.hook else { return Ok(()) };
        let began = Instant::now();
        // A host that serves the folder itself need not wait for an upload.
        let export_news = async {
            while news.changed().await.is_ok() {
                let _reported_by_its_own_try = self.write().await;
            }
        };
        let out_of_time = async {
            sleep_until(began + OUTDATED_HOOK_TIMEOUT).await;
            let mut news = self.publisher.news.subscribe();
            let outdated = news.wait_for(|()| self.publisher.revision() != Some(revision));
            let _ = tokio::time::timeout_at(began + HOOK_TIMEOUT, outdated).await;
        };
        tokio::select! {
            done = hook::run(command, revision, self.export.as_deref().map(Export::path)) => done,
            () = out_of_time => Err(anyhow!("the --on-publish command was ended after {} s", began.elapsed().as_secs())),
            () = export_news => Err(anyhow!("the server is stopping")),
        }
    }
}
