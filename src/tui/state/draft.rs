//! A project with staged changes. The grid is built immediately. The plan takes several times as long, so
//! a background job computes it.

use std::sync::{Arc, OnceLock};

use hookboard::plan::{Plan, PlanRequest};
use hookboard::routes::Grid;
use hookboard::sources::Project;
use hookboard::staging::Change;

/// A project with staged changes applied. Clones share the cached plan.
#[derive(Clone)]
pub struct Draft {
    pub staged: Vec<Change>,
    pub project: Arc<Project>,
    pub grid: Arc<Grid>,
    cached_plan: Arc<OnceLock<Arc<CachedPlan>>>,
}

/// A plan with its lazily computed summary lines.
pub struct CachedPlan {
    pub plan: Plan,
    summary_lines: OnceLock<Vec<String>>,
}

impl CachedPlan {
    pub fn new(plan: Plan) -> Arc<Self> {
        Arc::new(Self {
            plan,
            summary_lines: OnceLock::new(),
        })
    }

    pub fn summary_lines(&self) -> &[String] {
        self.summary_lines
            .get_or_init(|| self.plan.build_summary_lines())
    }
}

impl Draft {
    /// Creates a draft. `project` must already have `staged` applied.
    pub fn new(project: Project, staged: Vec<Change>) -> Self {
        Self {
            staged,
            grid: Arc::new(Grid::new(&project)),
            project: Arc::new(project),
            cached_plan: Arc::default(),
        }
    }

    /// Computes the plan, or blocks until the job that is computing it finishes.
    pub fn get_or_compute_plan(&self) -> &Arc<CachedPlan> {
        self.cached_plan.get_or_init(|| {
            let plan = Plan::new(&self.project, &PlanRequest::default());
            CachedPlan::new(plan.expect("planning the default request cannot fail"))
        })
    }

    pub fn plan(&self) -> &Plan {
        &self.get_or_compute_plan().plan
    }

    /// Returns the plan if it can be displayed without further computation.
    pub fn get_plan_if_ready(&self) -> Option<&Arc<CachedPlan>> {
        let cached_plan = self.cached_plan.get()?;
        (self.staged.is_empty() || cached_plan.summary_lines.get().is_some()).then_some(cached_plan)
    }
}
