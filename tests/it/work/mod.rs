mod bags;
mod inputs;
mod migration;
mod privacy;
mod real_data;
mod rules;
mod validation;
